"""People: trial lists, response files, and their results beside an observer's."""
