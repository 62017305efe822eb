// The watchdog's question. Any answer shows that the process is not blocked.
export default function () {
  return new Response(null, { status: 204 });
}
