from cpm_book.cli import main

main()
