FROM scratch
COPY --chown=65532:65532 static /app/static
COPY --chown=65532:65532 bin /app/bin
WORKDIR /app
USER 65532:65532
ENTRYPOINT ["/app/bin/server"]
