from gscheck.commands.main import main

main()
