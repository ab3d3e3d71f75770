"""Times every method through every interface. run_survey.py is its command."""
