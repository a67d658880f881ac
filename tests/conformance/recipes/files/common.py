"""What the file recipes share."""

GREY_LEVEL = 1.01 / 255  # tolerance where image libraries may round differently


def unrecorded(c, function):
    """Run recipe steps only for the files they leave behind."""
    steps, texts, arrays = list(c.steps), dict(c.text_files), list(c.arrays)
    result = function()
    c.op_close()
    c.steps, c.text_files = steps, texts
    for key in set(c.arrays) - set(arrays):
        del c.arrays[key]
    return result
