#!/bin/sh
# Running pipelines keep the old program until the operator restarts them, since a restart ends a pause.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
