"""Where an audit's answers come from: a study, a dataset or tables."""
