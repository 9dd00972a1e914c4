from gscheck.cli import main

main()
