FROM scratch
COPY --chown=65532:65532 . /app
WORKDIR /app
USER 65532:65532
ENTRYPOINT ["/app/bin/server"]
