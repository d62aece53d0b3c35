from conforming import InFull


class TestEole(InFull):
    runtime = "eole"
    draws = 200
