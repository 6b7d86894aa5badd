#!/bin/sh
# Stands in for Android's `getprop [NAME]`.

properties='[ro.build.version.release]: [14]
[ro.build.version.sdk]: [34]
[ro.product.cpu.abi]: [arm64-v8a]
[ro.product.cpu.abilist]: [arm64-v8a,armeabi-v7a]
[ro.product.manufacturer]: [Fleet]
[ro.product.model]: [Test Phone]'

if [ $# -eq 0 ]; then
    echo "$properties"
else
    value=$(echo "$properties" | sed -n "s/^\[$1\]: \[\(.*\)\]$/\1/p")
    echo "$value"
fi
