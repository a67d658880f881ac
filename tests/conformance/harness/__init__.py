"""What check.py and make_cases.py are made of. It needs only numpy, and Python 3.6."""
