FROM busybox
COPY serve.sh /
CMD ["sh", "/serve.sh"]
