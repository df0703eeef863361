"""The search over rules that conclude the words of the output, with every term and its prior as written."""
