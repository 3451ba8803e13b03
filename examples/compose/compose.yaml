services:
  site:
    image: compose-site
    init: true
    ports: ["127.0.0.1:${SITE_PORT:-8080}:8000"]
    depends_on:
      quotes: {condition: service_healthy}

  # The site fetches its quote from here as it starts.
  quotes:
    image: busybox
    init: true
    environment:
      QUOTE: ${QUOTE:-Well begun is half done.}
    command: sh -c 'mkdir -p /www; echo "$$QUOTE" > /www/quote; exec httpd -f -v -p 8000 -h /www'
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:8000/quote
      interval: 2s
      start_period: 2m
