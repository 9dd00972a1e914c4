from gscheck.cli.main import main

main()
