FROM python:3.11-slim

COPY pyproject.toml README.md LICENSE /source/
COPY robustcli /source/robustcli
COPY data /source/data
COPY experiments /source/experiments
RUN pip install --no-cache-dir /source \
    && rm -r /source \
    && useradd --create-home --uid 1000 robust \
    && install --directory --mode 1777 /data /workspace /workspace/results /var/cache/numba

# The folders are writable by anyone, so that `docker run --user` can match the owner of a mounted one.
ENV ROBUST_BOOST_DATA=/data NUMBA_CACHE_DIR=/var/cache/numba
USER robust
WORKDIR /workspace
VOLUME ["/data", "/workspace/results"]
ENTRYPOINT ["robust-boost"]
CMD ["run", "quickstart"]
