"""The lite model: one selection and model of a study, refitted and saved to score new flows."""
