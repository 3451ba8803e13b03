#!/bin/sh
httpd -p 8000
while sleep 3; do
  echo "{\"level\":\"info\",\"msg\":\"request\",\"method\":\"GET\",\"path\":\"/cart/$((RANDOM % 900))\",\"status\":200,\"ms\":$((RANDOM % 20))}"
  [ $((RANDOM % 3)) != 0 ] || echo '{"level":"warn","msg":"slow query","table":"orders","ms":840}'
done
