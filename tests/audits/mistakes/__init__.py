"""For each chapter, the planted mistakes that its claims should catch."""


def replaces(target):
    """Mark a mistake as a wrong version of `target`: a function of `lib`, or "Class.method"."""

    def mark(mistake):
        mistake.replaces = target
        return mistake

    return mark
