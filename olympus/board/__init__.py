"""`olympus board`: a local web page for all of the user's runs. Only that command and the demo import this."""
