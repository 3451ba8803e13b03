FROM busybox
COPY build.sh /
RUN sh build.sh
