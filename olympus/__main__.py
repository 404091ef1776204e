from olympus.cli import main

raise SystemExit(main())
