# A static site: the Host serves the files itself, and runs no code.
name: site
assets: public
