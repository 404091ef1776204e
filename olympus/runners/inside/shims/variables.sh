# Has Python and Node load the hooks in "$own".
case $PYTHONPATH in *"$own"*) ;; *) export PYTHONPATH="$own/python${PYTHONPATH:+:$PYTHONPATH}" ;; esac
case $NODE_OPTIONS in *"$own"*) ;; *) export NODE_OPTIONS="${NODE_OPTIONS:+$NODE_OPTIONS }--require \"$own/node/preload.cjs\"" ;; esac
