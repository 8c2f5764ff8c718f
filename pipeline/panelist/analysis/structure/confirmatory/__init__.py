"""`cfa`: the model that is asked for, one sample's fit, and groups compared."""
