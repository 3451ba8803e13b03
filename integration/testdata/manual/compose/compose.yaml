services:
  web:
    image: web
