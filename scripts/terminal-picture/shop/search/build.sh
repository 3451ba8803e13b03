#!/bin/sh
echo './index.go:42:9: undefined: tokenize'
exit 1
