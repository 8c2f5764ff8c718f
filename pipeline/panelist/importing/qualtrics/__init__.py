"""A Qualtrics survey file (.qsf) as a study."""
