"""The methods that the FPRDT paper compares with. Each is a criterion and a way of routing rows for one grower."""
