# Every key is optional, and /usr/share/doc/tako/docs/configuration.md has them all.
# After a change: systemctl restart takod

# Without a certificate of yours, takod makes a CA: /var/lib/tako/ca.pem.
#tls:
#  certificate: /etc/tako/chain.pem
#  key: /etc/tako/key.pem

#drivers:
#  - command: [/usr/local/bin/widgets]
