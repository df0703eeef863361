"""Results as text, HTML, JSON and CSV, their plots, and the HTML report."""
