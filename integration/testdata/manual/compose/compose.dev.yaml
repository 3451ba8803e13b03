services:
  web:
    environment: {LEVEL: $LEVEL}
  shell:
    image: busybox
    profiles: [tools]
