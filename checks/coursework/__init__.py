"""Where the command line was in release 0.1. Installs made then still start it from here."""
