"""Group `api`: pycaffe behaviour that scripts rely on. Every case passes on Caffe 1.0.

check.py calls each test_* function of these modules in an empty working directory.
"""
