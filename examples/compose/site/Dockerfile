FROM busybox
COPY www /www
CMD ["sh", "-c", "wget -q -O /www/quote http://quotes:8000/quote && exec httpd -f -v -p 8000 -h /www"]
