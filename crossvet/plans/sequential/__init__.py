"""`run --until-decided`: rounds of questions, until each candidate has a verdict."""
