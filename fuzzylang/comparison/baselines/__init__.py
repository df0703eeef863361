"""The unadjusted, constant and linear models that every comparison is measured against."""
