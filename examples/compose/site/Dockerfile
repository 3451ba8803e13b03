FROM busybox
RUN echo 'P:/quote:http://quotes:8000/quote' > /etc/httpd.conf
COPY www /www
CMD ["httpd", "-f", "-v", "-p", "8000", "-h", "/www"]
