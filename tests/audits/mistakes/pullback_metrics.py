from tests.audits.mistakes import replaces


@replaces("volume_element")
def volume_without_the_root(right, *arguments):
    return right(*arguments) ** 2
