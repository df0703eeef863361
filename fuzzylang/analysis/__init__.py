"""What is asked of models and fits: criteria, prediction, explanation, sensitivity, power and simulation."""
