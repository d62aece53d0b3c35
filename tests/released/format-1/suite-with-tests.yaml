Jar:
  Task: Finish the class Jar, whose add(coins) returns how many coins it now holds.
  Starter: {python: "class Jar: ..."}
  Packages: {python: [numpy]}
  Tests:
    python: |
      from solution import Jar

      def test_it_adds_up():
          jar = Jar()
          jar.add(2)
          assert jar.add(3) == 5
