from crossvet.cli.main import main

main(prog_name="crossvet")
