"""Finding the lines that decide what becomes of an error."""

from durable_labs.judge.diagnosis.syntax import Syntax

SYNTAX = Syntax("""\
async def deliver():
    try:
        await send(
            id="one",
        )
    except ActivityError as error:
        if verbose:
            log(error)
        if error.cause.type != "BadAddress":
            raise
    except TimeoutError:
        return False
""")


def test_the_test_that_decides_what_is_raised_again():
    assert SYNTAX.decision(6) == 9
    assert SYNTAX.decision(11) is None


def test_a_handler_that_names_a_type():
    assert SYNTAX.singles_out(6, "BadAddress")
    assert not SYNTAX.singles_out(11, "BadAddress")


def test_what_leads_to_a_raise_or_a_return():
    assert [SYNTAX.guard(line) for line in (8, 10, 12)] == [None, 9, 11]


def test_a_keyword_is_found_only_when_asked_for():
    assert SYNTAX.mention("id=", "") == 4
    assert SYNTAX.mention("id", "") is None
