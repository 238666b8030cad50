from tflopt.cli.main import main

main()
