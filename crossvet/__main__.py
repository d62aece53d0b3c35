from crossvet.launch import main

main()
