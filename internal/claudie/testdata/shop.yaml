apiVersion: v1
kind: Secret
metadata: {name: cloud}
stringData: {token: hunter2-in-a-secret}
---
apiVersion: claudie.io/v1beta1
kind: InputManifest
metadata: {name: shop, namespace: infra}
spec:
  providers:
    - name: north
      providerType: gcp
      secretRef: {name: cloud, namespace: infra}
      templatesRef: {name: ours}
    - name: names
      providerType: cloudflare
  nodePools:
    dynamic:
      - name: heads
        providerSpec: {name: north, region: EU_North, zone: "ab:EU North 1"}
        count: 1
        serverType: Small.2
        image: linux
      - name: hands
        providerSpec: {name: north, region: eu}
        autoscaler: {min: 1, max: 3}
        serverType: large
        image: linux
        storageDiskSize: 50
        machineSpec: {cpuCount: 2, memory: 4}
        labels: {team: Blue Team}
        annotations: {note: Kept As Is}
        taints: [{key: batch, value: "yes", effect: NoSchedule}]
      - name: doors
        providerSpec: {name: north, region: eu}
        count: 2
        serverType: tiny
        image: linux
    static:
      - name: metal
        nodes:
          - {endpoint: 192.0.2.1, secretRef: {name: key}}
          - {endpoint: 192.0.2.2}
  kubernetes:
    clusters:
      - name: eu
        version: "1.34.0"
        network: 192.168.7.1/24
        pools: {control: [heads], compute: [hands]}
      - name: lab
        version: v1.35
        network: 192.168.7.0/24
        pools: {control: [heads], compute: [metal]}
  loadBalancers:
    roles:
      - {name: api, protocol: tcp, port: 6443, targetPort: 6443, targetPools: [heads]}
      - {name: web, protocol: tcp, port: 80, targetPort: 30080, targetPools: [hands]}
      - {name: dns, protocol: udp, port: 53, targetPort: 30053, targetPools: [hands]}
    clusters:
      - name: front
        roles: [api, web, dns]
        targetedK8s: eu
        pools: [doors]
        dns: {dnsZone: Shop.Example., provider: names, hostname: www}
