from crossvet.conformance import Conformance


class TestEole(Conformance):
    runtime = "eole"
    draws = 200
