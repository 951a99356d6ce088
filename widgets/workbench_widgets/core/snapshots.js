// Writes a view's snapshot into the outputs that carry its key, so that saving the notebook saves the snapshot.
// Only JupyterLab's widget manager leads to the notebook. Elsewhere the kernel's own updates have to do.
export default {
  async initialize({ model: script }) {
    if (!script.widget_manager?.context) return;
    const model = await script.widget_manager.get_model(script.get("state_id"));
    async function write() {
      const context = model.widget_manager.context;
      await context.ready;
      const key = model.get("key");
      const data = model.get("bundle");
      for (const { outputs } of context.model?.cells ?? []) {
        for (let index = 0; index < (outputs?.length ?? 0); index++) {
          const output = outputs.get(index);
          if (output.metadata?.workbench_still === key && output.data["text/html"] !== data["text/html"]) {
            outputs.set(index, { output_type: "display_data", data, metadata: { workbench_still: key } });
          }
        }
      }
    }
    model.on("change:bundle", write);
    write();
    model.send({}); // asks the kernel for the present snapshot, since a page that is reloading misses updates
  },
};
