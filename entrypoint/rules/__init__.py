"""What holds for every engine. A rule is pure: a draft in, findings out."""
