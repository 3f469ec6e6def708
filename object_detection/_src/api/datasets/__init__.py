"""The public `Dataset`, and its adapters for arrays and for other libraries' data sets."""
