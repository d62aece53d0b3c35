from conforming import InFull


class TestEole(InFull):
    runtime = "eole"
    compared = 11
    draws = 200
