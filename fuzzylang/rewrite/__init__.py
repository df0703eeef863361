"""Makes new models: freezes, loosens, inlines or varies an existing one, or starts one from data."""
