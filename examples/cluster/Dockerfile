FROM scratch
COPY bin /app
ENTRYPOINT ["/app/server"]
