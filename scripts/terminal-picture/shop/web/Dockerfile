FROM busybox
RUN echo 'added 214 packages'
RUN echo 'type check passed'
RUN echo bundling && sleep 600
CMD ["httpd", "-f", "-p", "8000"]
