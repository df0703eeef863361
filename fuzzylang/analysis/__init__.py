"""What users ask of models and fits."""
