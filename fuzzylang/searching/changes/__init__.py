"""The search for adjustments: rules that change a start, such as a tariff, by percentages."""
