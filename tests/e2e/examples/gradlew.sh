#!/bin/sh
# Stands in for Gradle in the test app.
case $1 in
test) test -s app/src/main/assets/tips.txt ;;
assembleDebug) sh build.sh app/build/outputs/apk/debug/app-debug.apk 7 ;;
*) exit 2 ;;
esac
